pub async fn views(_: usize) {}
