fn main() -> std::process::ExitCode {
    git_ralph::main()
}
