//! Turns the shaders' declarations into Rust, so that each argument and constant is named in one place.
//!
//! Each file stem in `shaders/` becomes a module. It has an `Arguments` struct for a block of push constants, and a
//! constant with the id of each specialisation constant.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

/// Every block opens with these two, which the lowering fills in for all kernels alike.
const VIEWS: [&str; 2] = ["View source", "View target"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=shaders");
    let mut modules = BTreeMap::<String, String>::new();
    for entry in fs::read_dir("shaders")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some((stem, "comp" | "glsl")) = name.split_once('.') {
            let source = fs::read_to_string(format!("shaders/{name}"))?;
            let code: Vec<_> = source.lines().map(|line| line.split("//").next().unwrap_or_default()).collect();
            let module = modules.entry(stem.into()).or_default();
            module.extend(code.iter().filter_map(|line| constant(line)));
            module.extend(arguments(&code.concat()));
        }
    }
    let rust: String = modules.iter().map(|(stem, items)| format!("pub mod {stem} {{\n{items}}}\n")).collect();
    fs::write(PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("shaders.rs"), rust)
}

/// From `layout(constant_id = 3) const uint NAME = 1;`
fn constant(line: &str) -> Option<String> {
    let (id, rest) = line.strip_prefix("layout(constant_id = ")?.split_once(") const uint ")?;
    Some(format!("pub const {}: u32 = {id};\n", rest.split_once(' ')?.0))
}

fn arguments(code: &str) -> Option<String> {
    let block = code.split_once("layout(push_constant) uniform Arguments {")?.1.split_once('}')?.0;
    let members: Vec<_> = block.split_terminator(';').map(str::trim).collect();
    let (mut fields, mut words) = (String::new(), Vec::new());
    for member in members.strip_prefix(&VIEWS).expect("a block of arguments opens with its two views") {
        let (kind, name) = member.split_once(' ').expect("a member has a type and a name");
        let (rust_type, word) = match kind {
            "uint" => ("usize", format!("self.{name} as u32")),
            "bool" => ("bool", format!("self.{name}.into()")),
            "float" => ("f32", format!("self.{name}.to_bits()")),
            _ => panic!("the argument {name} has the unsupported type {kind}"),
        };
        fields += &format!("pub {name}: {rust_type}, ");
        words.push(word);
    }
    let (count, words) = (words.len(), words.join(", "));
    Some(format!(
        "pub struct Arguments {{ {fields}}}\nimpl Arguments {{ pub fn words(&self) -> [u32; {count}] {{ [{words}] }} }}\n"
    ))
}
