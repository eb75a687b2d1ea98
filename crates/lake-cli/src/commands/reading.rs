//! The options of the commands that read users' files.

use lake_engine::ReadOptions;

#[derive(clap::Args)]
pub(super) struct Reading {
    /// The encoding of the text, such as windows-1252 [default: found from the file]
    #[arg(long)]
    encoding: Option<String>,

    /// CSV: the character between fields, or `tab` [default: found from the file]
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<char>,

    /// CSV: whether the first row holds the names of the columns
    #[arg(long, value_name = "BOOL")]
    header: Option<bool>,

    /// CSV: how many lines come before the table
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,

    /// SAS transport: which dataset to read from a file that has several
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
}

fn separator(text: &str) -> Result<char, &'static str> {
    if ["tab", "\\t"].contains(&text) {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "it must be one character, or `tab`")
    }
}

impl Reading {
    pub(super) fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        (options.encoding, options.member) = (self.encoding.clone(), self.member.clone());
        (options.separator, options.header, options.skip) =
            (self.separator, self.header, self.skip);
        options
    }
}
