//! Whether NVIDIA's driver works, and the GPUs that it has.

use std::time::Duration;

use hostwright_core_modules::driver::kinds::QueryModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::{self, Output};
use hostwright_host::step::Step;
use hostwright_proto as proto;
use proto::nvidia_runtime_result::Gpu;

use crate::Nodes;

/// The name comes last, since it may hold a comma.
const QUESTION: &str =
    "nvidia-smi --query-gpu=index,uuid,driver_version,memory.total,name --format=csv,noheader,nounits";
/// It hangs on a GPU that has fallen off the bus.
const TIME_LIMIT: Duration = Duration::from_secs(120);

impl QueryModule<Nodes> for proto::NvidiaDriver {
    type Returns = proto::NvidiaRuntimeResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        if program::find("nvidia-smi", context).is_none() {
            refuse!("this host has no NVIDIA driver (nvidia-smi is missing): install one and reboot first");
        }
        report.returns = understand(&Step::new(QUESTION).program(context)?.timeout(TIME_LIMIT).run()?)?;
        Ok(())
    }
}

fn understand(output: &Output) -> Result<proto::NvidiaRuntimeResult> {
    let mut found = proto::NvidiaRuntimeResult::default();
    for line in output.stdout.lines() {
        if let [index, uuid, driver, memory, name] = Vec::from_iter(line.splitn(5, ',').map(str::trim))[..]
            && let Ok(index) = index.parse()
        {
            let (name, uuid) = (Some(name.into()), Some(uuid.into()));
            found.gpus.push(Gpu { index: Some(index), name, uuid, memory_mib: memory.parse().ok() });
            found.driver_version = Some(driver.into());
        }
    }
    let said = output.complaint();
    let advice = match output.rc {
        0 if !found.gpus.is_empty() => return Ok(found),
        _ if said.contains("version mismatch") => "the driver was upgraded while loaded, so reboot the host",
        0 | 6 => "it finds no GPU",
        9 => "its kernel module is not loaded: is it built for this kernel, and signed if Secure Boot is on?",
        12 => "its library NVML is missing, so install the whole driver",
        _ => "see the kernel's log",
    };
    refuse!("NVIDIA's driver does not work: {advice} (nvidia-smi: {said})")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(rc: i32, stdout: &str) -> Result<proto::NvidiaRuntimeResult> {
        understand(&Output { rc, stdout: stdout.into(), stderr: String::new() })
    }

    /// As driver 580 answers on an H200, with another UUID.
    #[test]
    fn reads_a_real_drivers_answer() {
        let uuid = "GPU-00000000-1111-2222-3333-444444444444";
        let found = of(0, &format!("0, {uuid}, 580.178.04, 143771, NVIDIA H200\n")).unwrap();
        let gpus = Vec::from_iter(found.gpus.iter().map(|gpu| (gpu.index(), gpu.name(), gpu.uuid(), gpu.memory_mib)));
        assert_eq!(gpus, [(0, "NVIDIA H200", uuid, Some(143_771))]);
        assert_eq!(found.driver_version(), "580.178.04");
    }

    #[test]
    fn reads_the_gpus_or_names_the_fault() {
        let found = of(0, "WARNING: a, b, c, d, e\n0, GPU-a, 570.1, 81559, H100, PCIe\n1, GPU-b, 570.1, [N/A], GB10\n")
            .unwrap();
        let gpus = Vec::from_iter(found.gpus.iter().map(|gpu| (gpu.index(), gpu.name(), gpu.uuid(), gpu.memory_mib)));
        assert_eq!(gpus, [(0, "H100, PCIe", "GPU-a", Some(81559)), (1, "GB10", "GPU-b", None)]);
        assert_eq!(found.driver_version(), "570.1");
        for (rc, said, advice) in [
            (18, "Failed to initialize NVML: Driver/library version mismatch", "reboot the host"),
            (9, "NVIDIA-SMI has failed", "is not loaded"),
            (0, "", "finds no GPU"),
            (15, "0, GPU-a, 570.1, 81559, H100", "kernel's log"),
        ] {
            assert!(of(rc, said).unwrap_err().msg.contains(advice), "{said}");
        }
    }
}
