//! Removes what the commands of finished sessions have left behind.

use std::{collections::BTreeSet, sync::Arc};

use crate::Workbench;

/// One cleanup. It considers only the owners that existed when it began, so a session that starts
/// meanwhile is safe.
pub struct Sweep {
    workbench: Arc<Workbench>,
    known: BTreeSet<String>,
}

impl Workbench {
    /// Begins a sweep. Call this before working out which owners to keep.
    pub fn begin_sweep(self: &Arc<Self>) -> Sweep {
        Sweep {
            workbench: self.clone(),
            known: self.commands.owners(),
        }
    }
}

impl Sweep {
    /// Drops the unread results and the scratch folder of every owner that is not `wanted`.
    pub fn finish(self, wanted: impl Fn(&str) -> bool) {
        let stays = |owner: &str| !self.known.contains(owner) || wanted(owner);
        self.workbench.commands.retain_owners(stays);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use crate::tests::Bench;

    #[tokio::test]
    async fn an_owner_that_begins_during_a_sweep_keeps_its_folder() -> std::io::Result<()> {
        let bench = Bench::new();
        let scratch = |owner| bench.workbench.commands.scratch(owner);
        std::fs::create_dir_all(scratch("over"))?;
        std::fs::create_dir_all(scratch("active"))?;

        let sweep = bench.workbench.begin_sweep();
        std::fs::create_dir_all(scratch("new"))?;
        sweep.finish(|owner| owner == "active");

        let kept = ["over", "active", "new"].map(|owner| scratch(owner).exists());
        assert_eq!(kept, [false, true, true]);
        Ok(())
    }
}
