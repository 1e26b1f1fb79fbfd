use std::path::Path;

use hostwright_lang::vault::Secrets;
use hostwright_lang::{ErrorKind, Source, yaml};

use super::{Passwords, encrypt};

fn secrets(password: &str) -> Secrets {
    let mut passwords = Passwords::default();
    passwords.add("other", b"not this one".to_vec());
    passwords.add("default", password.into());
    Secrets::new(passwords)
}

#[test]
fn vault_says_why_it_cannot_decrypt() {
    let sealed =
        std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../lang/tests/project/files/secret.txt")).unwrap();
    assert_eq!(secrets("probe password").decrypt(&sealed).unwrap(), b"in the vault {{ n }}\n");
    for (data, secrets, cause) in [
        (&sealed[..], secrets("wrong"), "password is wrong"),
        (&sealed[..], Secrets::default(), "no vault password"),
        (&sealed[..], Secrets::new(Passwords::default()), "no vault password"),
        (&sealed[..61], secrets("probe password"), "damaged"),
    ] {
        let error = secrets.decrypt(data).unwrap_err();
        assert!(error.kind() == ErrorKind::Vault && error.message().contains(cause), "{error}");
    }
}

#[test]
fn decrypted_text_is_remembered_and_never_quoted() {
    let (secrets, file) = (secrets("pw"), tempfile::NamedTempFile::new().unwrap());
    let read = |text: &str| {
        std::fs::write(&file, encrypt(text.as_bytes(), Some("prod"), b"pw").unwrap()).unwrap();
        yaml::parse(&Source::read(file.path(), &secrets).unwrap())
    };
    read("password: hunter22\nshort: abc\n").unwrap();
    assert_eq!(["hunter22", "abc", "short"].map(|text| secrets.mask.secrecy_of(text).is_some()), [true, true, false]);
    assert!(!read("password: 'hunter33\n").unwrap_err().report().contains("hunter33"));
}
