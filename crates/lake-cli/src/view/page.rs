//! The page as one document, with its styles, its script and its data inside.

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::failure::{Failure, Result};

macro_rules! files {
    ($($name:literal),*) => { [$(include_str!(concat!("../../viewer/", $name))),*] };
}

const STYLES: [&str; 5] =
    files!["base.css", "grid.css", "history.css", "changes.css", "lineage.css"];
/// Each comes after those whose constants it needs as it loads.
const SCRIPTS: [&str; 25] = files![
    "dom.js",
    "format.js",
    "route.js",
    "archive.js",
    "source.js",
    "cells.js",
    "feed.js",
    "status.js",
    "lake.js",
    "widgets.js",
    "grid.js",
    "plots.js",
    "timeline.js",
    "overview.js",
    "table.js",
    "history.js",
    "changed-rows.js",
    "commit.js",
    "changes.js",
    "lineage-graph.js",
    "lineage-layout.js",
    "lineage-diagram.js",
    "lineage-canvas.js",
    "lineage.js",
    "main.js"
];

#[derive(Template)]
#[template(path = "viewer.html")]
struct Page {
    policy: String,
    style: String,
    script: String,
    data: String,
}

/// `data` has the answers, unless a server gives them.
pub(super) fn html(data: Option<&Value>) -> Result<String> {
    // A browser hashes the text after making all line ends alike.
    let style = STYLES.concat().replace('\r', "");
    let script = SCRIPTS.map(without_imports).concat();
    let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'sha256-{}'; script-src 'sha256-{}'{}",
        hash(&style),
        hash(&script),
        if data.is_none() { "; connect-src 'self'" } else { "" }
    );
    // With no `<`, nothing in it can end its element.
    let data = data.unwrap_or(&Value::Null).to_string().replace('<', "\\u003c");
    Page { policy, style, script, data }
        .render()
        .map_err(|error| Failure::new(format!("internal error: {error}")))
}

/// The modules become one, so that the page needs no bundler and no second request.
fn without_imports(module: &str) -> String {
    let (mut text, mut is_in_import) = (String::new(), false);
    for line in module.lines() {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            text.extend([line, "\n"]);
        }
    }
    text
}
