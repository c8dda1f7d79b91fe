//! The local API and the connector endpoint.
