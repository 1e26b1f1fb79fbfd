fn main() -> std::process::ExitCode {
    hostwright_agent::main()
}
