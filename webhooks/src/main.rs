//! The `crdhook` program: webhooks for any CRD, from a rules file.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    crdhook::cli::main()
}
