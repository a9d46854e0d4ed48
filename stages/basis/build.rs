fn main() {
    arbiter_identity::emit();
}
