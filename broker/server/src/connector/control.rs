//! What the local API asks about the connector, in the routes under `/v1/connector`.

use async_trait::async_trait;
use handoff_protocol::{
    Error,
    api::{ConnectorStatus, ConnectorUrls, ConnectorWait},
};

#[async_trait]
pub trait Control: Send + Sync {
    fn status(&self) -> ConnectorStatus;
    fn urls(&self) -> Result<ConnectorUrls, Error>;
    async fn look(&self) -> ConnectorStatus;
    async fn wait(&self, wait: ConnectorWait) -> Result<ConnectorStatus, Error>;
    async fn rotate(&self) -> Result<(), Error>;
}
