//! The Vulkan loader and instance. The loader is opened at run time, so the program starts without one.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ash::{khr, vk};

use super::info::DeviceInfo;
use super::probe::{has_extension, probe};
use crate::error::{Message, mention, message};

/// macOS does not search where Homebrew and the Vulkan SDK install. MoltenVK can also stand in for the loader.
const OTHER_LOADERS: &[&str] = match cfg!(target_os = "macos") {
    true => &[
        "/opt/homebrew/lib/libvulkan.1.dylib",
        "/usr/local/lib/libvulkan.1.dylib",
        "libMoltenVK.dylib",
        "/opt/homebrew/lib/libMoltenVK.dylib",
        "/usr/local/lib/libMoltenVK.dylib",
    ],
    false => &[],
};

pub(crate) struct Driver {
    pub(crate) instance: ash::Instance,
    pub(crate) physical: Vec<vk::PhysicalDevice>,
    devices: Vec<DeviceInfo>,
    pub(crate) entry: ash::Entry,
}

impl Driver {
    pub(crate) fn open() -> Result<Arc<Self>> {
        Self::open_with(vk::InstanceCreateInfo::default(), &[])
    }

    /// `request` may name layers and their settings.
    pub(crate) fn open_with(request: vk::InstanceCreateInfo, extensions: &[&CStr]) -> Result<Arc<Self>> {
        let entry = load_entry().map_err(|cause| advised(format!("no Vulkan loader ({cause})")))?;
        // SAFETY: neither call takes a handle.
        let (version, offered) =
            unsafe { (entry.try_enumerate_instance_version(), entry.enumerate_instance_extension_properties(None)) };
        let version = version.ok().flatten().unwrap_or(vk::API_VERSION_1_0);
        ensure!(version >= vk::API_VERSION_1_1, advised("the Vulkan loader is older than version 1.1".into()));

        let mut extensions: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let mut flags = vk::InstanceCreateFlags::empty();
        // The loader hides MoltenVK otherwise.
        if has_extension(&offered.unwrap_or_default(), khr::portability_enumeration::NAME) {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            flags = vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        let application = vk::ApplicationInfo::default().application_name(c"sensevox").api_version(vk::API_VERSION_1_3);
        let request = request.flags(flags).application_info(&application).enabled_extension_names(&extensions);
        let no_driver = |cause| advised(format!("no Vulkan driver answers ({cause})"));
        // SAFETY: everything that the request points at outlives the call.
        let instance = unsafe { entry.create_instance(&request, None) }.map_err(no_driver)?;

        let mut driver = Self { instance, physical: Vec::new(), devices: Vec::new(), entry };
        // SAFETY: the instance is alive.
        driver.physical = unsafe { driver.instance.enumerate_physical_devices() }.map_err(no_driver)?;
        let physical = driver.physical.iter().enumerate();
        driver.devices =
            physical.map(|(index, &device)| probe(&driver.entry, &driver.instance, device, index)).collect();
        Ok(Arc::new(driver))
    }

    pub(crate) fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }
}

fn load_entry() -> Result<ash::Entry, ash::LoadingError> {
    // SAFETY: each of these is the system's Vulkan loader, and it stays loaded until the instance is destroyed.
    unsafe {
        let elsewhere = || OTHER_LOADERS.iter().find_map(|path| ash::Entry::load_from(path).ok());
        ash::Entry::load().or_else(|cause| elsewhere().ok_or(cause))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // SAFETY: every device holds the driver, so none is left.
        unsafe { self.instance.destroy_instance(None) };
    }
}

fn advised(problem: String) -> Message {
    message![problem, "; install the GPU's driver, or use ", mention("backend").set_to("cpu")]
}
