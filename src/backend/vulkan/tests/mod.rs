//! Tests on a real driver, under the validation layer with its synchronisation checks.
#![allow(unsafe_code)]

mod compilers;
mod faults;
mod first_use;
mod kernels;
mod models;
mod mutants;
mod rounding;
mod sweep;
mod transfers;

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex};

use ash::ext::debug_utils;
use ash::vk;

use super::api::sabotage::Sabotage;
use crate::backend::vulkan::{DeviceInfo, Driver, Gpu, Settings, Tier, ranked};

const TIERS: [Tier; 3] = [Tier::Coopmat, Tier::Dot, Tier::Portable];

impl Sabotage {
    fn settings(self) -> Settings {
        Settings { cache: None, sabotage: Arc::new(self), ..Settings::default() }
    }
}

/// A driver whose validation layer must stay silent until this is dropped, when nothing may be left on a device.
struct Validated {
    driver: Arc<Driver>,
    messenger: vk::DebugUtilsMessengerEXT,
    complaints: Box<Mutex<Vec<String>>>,
}

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    complaints: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes a valid message, and the list outlives the messenger.
    let (message, complaints) = unsafe { ((*data).message_as_c_str(), &*complaints.cast::<Mutex<Vec<String>>>()) };
    complaints.lock().unwrap().push(message.unwrap_or_default().to_string_lossy().into_owned());
    vk::FALSE
}

impl Validated {
    fn new() -> Self {
        const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
        let on = vk::TRUE.to_ne_bytes();
        let setting = vk::LayerSettingEXT::default().layer_name(LAYER).ty(vk::LayerSettingTypeEXT::BOOL32).values(&on);
        let settings = [c"validate_sync", c"syncval_shader_accesses_heuristic"]
            .map(|name| vk::LayerSettingEXT { value_count: 1, ..setting.setting_name(name) });
        let (layers, mut settings) = ([LAYER.as_ptr()], vk::LayerSettingsCreateInfoEXT::default().settings(&settings));
        let request = vk::InstanceCreateInfo::default().enabled_layer_names(&layers).push_next(&mut settings);
        let driver = Driver::open_with(request, &[debug_utils::NAME]).unwrap();

        let complaints = Box::<Mutex<Vec<String>>>::default();
        let severity = vk::DebugUtilsMessageSeverityFlagsEXT::WARNING | vk::DebugUtilsMessageSeverityFlagsEXT::ERROR;
        let request = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(severity)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(complain))
            .user_data(std::ptr::from_ref(&*complaints).cast_mut().cast());
        let utils = debug_utils::Instance::new(&driver.entry, &driver.instance);
        // SAFETY: the instance has the extension.
        let messenger = unsafe { utils.create_debug_utils_messenger(&request, None) }.unwrap();
        Self { driver, messenger, complaints }
    }

    fn info(&self) -> &DeviceInfo {
        ranked(self.driver.devices())[0]
    }

    fn gpu(&self, tier: Tier) -> Gpu {
        self.gpu_with(self.info(), tier, Sabotage::default())
    }

    fn gpu_with(&self, info: &DeviceInfo, tier: Tier, sabotage: Sabotage) -> Gpu {
        Gpu::untested(&self.driver, info, tier, &sabotage.settings(), &[]).unwrap()
    }
}

impl Drop for Validated {
    fn drop(&mut self) {
        let utils = debug_utils::Instance::new(&self.driver.entry, &self.driver.instance);
        // SAFETY: the messenger came from this instance.
        unsafe { utils.destroy_debug_utils_messenger(self.messenger, None) };
        let complaints = self.complaints.get_mut().unwrap();
        complaints.iter().take(3).for_each(|complaint| eprintln!("{complaint}\n"));
        assert!(complaints.is_empty() || std::thread::panicking(), "{} validation messages", complaints.len());
    }
}
