//! The profiles of AWS's own tools, in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::variable;
use crate::{Error, Result};

/// The settings of the profile of that name, or of the default one if there is any.
pub(super) fn load(name: Option<&str>) -> Result<HashMap<String, String>> {
    let (wanted, mut settings, mut is_there) = (name.unwrap_or("default"), HashMap::new(), false);
    for (setting, usual) in
        [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
    {
        let path = variable(setting)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".aws").join(usual)));
        let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        let mut is_wanted = false;
        for line in text
            .trim_start_matches('\u{FEFF}')
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with(['#', ';']))
        {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']'))
            {
                is_wanted = section.strip_prefix("profile ").unwrap_or(section).trim() == wanted;
                is_there |= is_wanted;
            } else if let Some((key, value)) = line.split_once('=').filter(|_| is_wanted) {
                settings.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
            }
        }
    }
    match name.is_none() || is_there {
        true => Ok(settings),
        false => Err(Error::invalid(format!("there is no AWS profile {wanted}"))),
    }
}

/// Fails for a profile whose credentials only AWS's own tools can get, rather than act as someone else.
pub(super) fn check_is_plain(settings: &HashMap<String, String>) -> Result<()> {
    match ["role_arn", "sso_session", "sso_start_url", "credential_process"]
        .iter()
        .find(|key| settings.contains_key(**key))
    {
        Some(key) => Err(Error::unsupported(format!("an AWS profile with {key} is not supported"))
            .with_hint(r#"run eval "$(aws configure export-credentials --format env)" first"#)),
        None => Ok(()),
    }
}
