//! Wires the sessions to the workbench, and tells both what else on this machine is private.

use std::sync::Arc;

use handoff_browser::{debugging_ports, own_profiles, profiles};
use handoff_protocol::{Error, Timestamp};
use handoff_queue::Queue;
use handoff_sessions::{Browser, Sessions};
use handoff_settings::{BrowserEndpoint, Home, Reloading, Settings};
use handoff_workbench::{Private, Workbench};

pub async fn open(home: &Home, reloading: Arc<Reloading>, queue: Queue) -> Result<Sessions, Error> {
    let settings = reloading.settings.clone();
    let own = home.clone();
    let workbench = Workbench::open(handoff_workbench::Dependencies {
        home: home.clone(),
        user_home: std::env::home_dir(),
        settings: settings.clone(),
        private: Box::new(move |settings| Private {
            folders: [
                profiles(&settings.browser),
                own_profiles(&own, &settings.browser),
            ]
            .concat(),
            ports: debugging_ports(&own, &settings.browser),
        }),
        agents: handoff_hooks::files::guarded(),
        download_hosts: handoff_workbench::openai_hosts,
    });
    let own = home.clone();
    Sessions::open(handoff_sessions::Dependencies {
        home: home.clone(),
        settings,
        catch_up: Box::new(move || {
            let reloading = reloading.clone();
            Box::pin(async move { reloading.catch_up().await })
        }),
        queue,
        workbench,
        browser: Box::new(move |settings| workers_browser(&own, settings)),
        clock: Arc::new(Timestamp::now),
    })
    .await
}

fn workers_browser(home: &Home, Settings { browser, .. }: &Settings) -> Browser {
    let mut profiles = match browser.endpoint {
        BrowserEndpoint::Everyday => profiles(browser),
        _ => Vec::new(),
    };
    profiles.extend(own_profiles(home, browser));
    Browser {
        profiles,
        ports: debugging_ports(home, browser),
    }
}
