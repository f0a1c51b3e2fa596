//! `hopscope keys`.

use clap::{Args, Subcommand};

use super::Scope;
use super::key_routes::{KeyList, MadeKey, NewKey};
use super::keys::Key;
use crate::cli::{Client, Table, local_time, name_of, outln, segment};

#[derive(Args)]
pub struct KeysOptions {
    #[command(subcommand)]
    command: KeysCommand,
}

#[derive(Subcommand)]
enum KeysCommand {
    /// Make a key for the project that --project names, and print it
    Create {
        #[arg(long, value_enum)]
        scope: Scope,
        /// What it is for
        #[arg(long, default_value = "")]
        name: String,
        /// Make it valid for every project
        #[arg(long)]
        all_projects: bool,
    },
    /// List keys, without their secrets
    List,
    /// Make a key stop working
    Revoke { id: String },
}

impl KeysOptions {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        match self.command {
            KeysCommand::Create { scope, name, all_projects } => {
                client.show(client.post("/api/keys").json(&NewKey { scope, name, all_projects }), |made: MadeKey| {
                    eprintln!("Made key {}. It is shown only now:", made.details.id);
                    outln!("{}", made.key);
                })
            }
            KeysCommand::List => client.show(client.get("/api/keys"), |list: KeyList| {
                let mut table = Table::new(["ID", "PROJECT", "SCOPE", "CREATED", "NAME"]);
                for key in list.keys {
                    let project = key.project.map_or("(all)".into(), |project| project.to_string());
                    table.row([key.id, project, name_of(key.scope), local_time(key.created), key.name]);
                }
                table.print();
            }),
            KeysCommand::Revoke { id } => client
                .show(client.delete(&format!("/api/keys/{}", segment(&id))), |key: Key| {
                    outln!("Revoked key {}.", key.id)
                }),
        }
    }
}
