use std::fs;
use std::os::unix::fs::symlink;

use super::*;

fn count(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn what_has_an_owner_stays() {
    let place = tempfile::tempdir().unwrap();
    let _folder = Folder::inside(place.path()).unwrap();
    let draft = Draft::inside(place.path(), 0o600).unwrap();
    sweep(place.path());
    assert_eq!(count(place.path()), 2);
    draft.place(&place.path().join("done")).unwrap();
}

#[test]
fn a_folder_stays_where_only_the_lock_on_its_file_shows() {
    let place = tempfile::tempdir().unwrap();
    let folder = Folder::inside(place.path()).unwrap();
    folder.locks[0].unlock().unwrap();
    sweep(place.path());
    assert!(folder.path().is_dir());
    folder.locks[1].unlock().unwrap();
    sweep(place.path());
    assert_eq!(count(place.path()), 0);
}

#[test]
fn what_has_no_owner_goes_along_with_what_its_note_points_to() {
    let (temp, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::create_dir_all(temp.path().join("resmon-a1B2c3D4.scratch/inner")).unwrap();
    let note = temp.path().join("resmon-a1B2c3D4.scratch-note");
    fs::write(note, elsewhere.path().as_os_str().as_bytes()).unwrap();
    fs::write(elsewhere.path().join(".resmon-a1B2c3D4.draft"), "secret").unwrap();
    fs::write(elsewhere.path().join("kept"), "").unwrap();
    sweep(temp.path());
    assert_eq!((count(temp.path()), count(elsewhere.path())), (0, 1));
}

#[test]
fn what_only_looks_like_ours_stays() {
    let (place, target) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(target.path().join("kept"), "").unwrap();
    symlink(target.path(), place.path().join("resmon-aaaaaaaa.scratch")).unwrap();
    for folder in ["resmon-backup", "resmon-my.scratch", ".resmon-aaaaaaaa.draft"] {
        fs::create_dir(place.path().join(folder)).unwrap();
    }
    for file in [".resmonignore", ".resmon-my notes.draft", "resmon-bbbbbbbb.scratch"] {
        fs::write(place.path().join(file), "").unwrap();
    }
    sweep(place.path());
    assert_eq!((count(place.path()), count(target.path())), (7, 1));
}

#[test]
fn a_claim_fails_on_what_a_sweep_took_first() {
    let file = NamedTempFile::new().unwrap();
    assert!(claim(file.as_file()).unwrap());
    fs::remove_file(file.path()).unwrap();
    assert!(!claim(file.as_file()).unwrap());
}
