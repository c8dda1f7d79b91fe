pub async fn observe(_: usize) {}
