//! What a SAS file or Dataset-JSON declares of a column, beyond its name, type and label.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Kept so that a file can go back out as it came. Its JSON is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Attributes {
    /// The display format, such as `DATE9.`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// The format for input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub informat: Option<String>,
    /// The declared length. A SAS number of 8 bytes has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
    /// That of the file, unless it was UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// Dataset-JSON's `dataType`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_type: Option<String>,
    /// Dataset-JSON's `itemOID`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_oid: Option<String>,
    /// Dataset-JSON's `keySequence`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_sequence: Option<u32>,
}

impl Attributes {
    /// As a column holds them.
    pub fn if_any(self) -> Option<Arc<Self>> {
        (self != Self::default()).then(|| Arc::new(self))
    }

    /// Those that hold for the column in another table too.
    pub fn inherited(&self) -> Option<Arc<Self>> {
        Self { item_oid: None, key_sequence: None, ..self.clone() }.if_any()
    }
}
