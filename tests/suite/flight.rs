//! The Flight SQL server: by its protocol, through the command, and through the ADBC driver.

mod adbc;
mod command;
mod protocol;
