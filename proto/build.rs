//! Compiles the `.proto` files, with no `protoc`.

use std::error::Error;
use std::fmt::Write as _;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=hostwright");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut files =
        fs::read_dir("hostwright/v1")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();

    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_imports(true).include_source_info(false).open_files(&files)?;
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_imports(true).include_source_info(true).open_files(&files)?;
    fs::write(out.join("documented.bin"), compiler.encode_file_descriptor_set())?;

    let mut vocabulary = String::new();
    let pool = compiler.descriptor_pool();
    for message in pool.all_messages().filter(|message| message.package_name() == "hostwright.v1") {
        for field in message.fields() {
            writeln!(vocabulary, "{}", field.full_name().trim_start_matches("hostwright.v1."))?;
        }
    }
    for choices in pool.all_enums().filter(|choices| choices.package_name() == "hostwright.v1") {
        for choice in choices.values() {
            writeln!(vocabulary, "{}", choice.full_name().trim_start_matches("hostwright.v1."))?;
        }
    }
    fs::write(out.join("vocabulary.txt"), vocabulary)?;

    let mut conversions = String::new();
    for field in pool.get_message_by_name("hostwright.v1.Task").ok_or("there is no Task")?.fields() {
        let message = field.kind().as_message().ok_or("a module must be a message")?.name().to_owned();
        writeln!(conversions, "into_task!({message});")?;
    }
    for name in ["Task", "Detail"] {
        let message = pool.get_message_by_name(&format!("hostwright.v1.{name}")).ok_or("a message is missing")?;
        let tags = Vec::from_iter(message.fields().map(|field| field.number()));
        writeln!(conversions, "const {}_TAGS: &[u32] = &{tags:?};", name.to_uppercase())?;
    }
    fs::write(out.join("conversions.rs"), conversions)?;

    let grpc = env::var_os("CARGO_FEATURE_GRPC").is_some();
    tonic_prost_build::configure()
        // Few requests have one, and a large fleet has a hundred thousand under way.
        .boxed(".hostwright.v1.Run.recording")
        .boxed(".hostwright.v1.Outcome.outlook")
        .build_client(grpc)
        .build_server(grpc)
        .codec_path("crate::codec::Protobuf")
        .btree_map(".")
        // `any_module.rs` has these two.
        .message_attribute(".hostwright.v1.Task", "#[cfg(false)]")
        .message_attribute(".hostwright.v1.Detail", "#[cfg(false)]")
        // Unlike prost's, the standard `Debug` is compiled only where it is used.
        .skip_debug(["."])
        .type_attribute(".", "#[derive(Debug)]")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
