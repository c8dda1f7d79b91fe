//! Images and PDFs in a message.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{assert_failed, on_api, outcome};
use crate::support::{
    ApiReply, assert_has,
    samples::{pdf, png},
};

#[tokio::test]
async fn an_image_and_a_pdf_go_as_parts_and_stay_in_the_chat() {
    let (rig, api) = on_api().await;
    rig.write("shot.png", png(4, 3));
    rig.write("spec.pdf", pdf("Five attempts"));
    outcome(&rig, &["Why?", "-f", "shot.png", "-f", "spec.pdf"]).await;
    outcome(&rig, &["And then?", "--follow-up", "last"]).await;
    let [first, second] = [api.request(1).await, api.request(2).await];
    let parts = &first.body["messages"][0]["content"];
    assert_eq!(parts, &second.body["messages"][0]["content"]);
    assert_has(
        parts[0]["text"].as_str().unwrap(),
        parts[1]["text"].as_str().unwrap(),
    );
    let url = parts[2]["image_url"]["url"].as_str().unwrap();
    let bytes = BASE64_STANDARD.decode(url.strip_prefix("data:image/png;base64,").unwrap());
    assert_eq!(image::load_from_memory(&bytes.unwrap()).unwrap().width(), 4);
    let data = BASE64_STANDARD.encode(pdf("Five attempts"));
    assert_eq!(
        parts[3]["file"]["file_data"],
        json!(format!("data:application/pdf;base64,{data}"))
    );
}

#[tokio::test]
async fn a_refused_pdf_goes_as_text_and_a_refused_image_or_scan_fails_the_task() {
    let (rig, api) = on_api().await;
    rig.write("spec.pdf", pdf("Five attempts"));
    api.script(ApiReply::error(400, "invalid message format"));
    let task = outcome(&rig, &["Why?", "-f", "spec.pdf"]).await;
    assert_has(
        &task["answeredBy"]["warnings"].to_string(),
        "only the text of the PDFs",
    );
    assert_has(&api.request(2).await.said_by("user")[0], "Five attempts");

    for (bytes, status, complaint, told) in [
        (
            pdf(""),
            400,
            "invalid message format",
            "a PDF that has no text",
        ),
        (
            png(4, 3),
            500,
            "image input is not supported",
            "does not take an image",
        ),
    ] {
        rig.write("file", bytes);
        api.script(ApiReply::error(status, complaint));
        assert_failed(
            &outcome(&rig, &["Why?", "-f", "file"]).await,
            "API_REFUSED",
            told,
        );
    }
}
