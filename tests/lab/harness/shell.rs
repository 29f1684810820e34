//! Commands as a user types them.

use std::path::{Path, PathBuf};
use std::process::Command;

use bellows_lab::{Lab, programs};
use serde_json::Value;

const BELLOWS: &str = env!("CARGO_BIN_EXE_bellows");

/// A shell in the lab's folder, with `oc`, and with `bellows` also as its plugin.
pub struct Terminal {
    pub folder: PathBuf,
    admin: PathBuf,
}

impl Terminal {
    pub fn new(lab: &Lab) -> Terminal {
        let folder = lab.dir().join("terminal");
        std::fs::create_dir(&folder).unwrap();
        let oc = programs::locate(programs::OC, None).unwrap();
        for (name, program) in [("oc", &*oc), ("bellows", Path::new(BELLOWS)), ("oc-bellows", Path::new(BELLOWS))] {
            std::os::unix::fs::symlink(program, folder.join(name)).unwrap();
        }
        Terminal { folder, admin: lab.admin_kubeconfig().into() }
    }

    /// Standard output and standard error of a script that must succeed.
    pub fn run(&self, script: &str) -> (String, String) {
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().env("HOME", &self.folder).env("PATH", &self.folder).env("KUBECONFIG", &self.admin);
        let output = shell.current_dir(&self.folder).args(["-ec", script]).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{script}: {err}");
        (out, err)
    }

    pub fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{command} -o json")).0).unwrap()
    }

    /// Writes a kubeconfig of this name, for an account that may list these resources and do nothing else.
    pub fn add_reader(&self, name: &str, resources: &str) {
        self.add_account(name, "list", resources);
    }

    pub fn add_account(&self, name: &str, verbs: &str, resources: &str) {
        self.run(&format!(
            "oc create serviceaccount {name}
            oc create clusterrole {name} --verb={verbs} --resource='{resources}'
            oc create clusterrolebinding {name} --clusterrole={name} --serviceaccount=default:{name}
            oc config view --flatten > {name}
            oc --kubeconfig={name} config set-credentials {name} --token=$(oc create token {name})
            oc --kubeconfig={name} config set-context --current --user={name}"
        ));
    }
}
