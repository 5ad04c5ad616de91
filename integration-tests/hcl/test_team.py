"""Commands on the state of a configuration's stack."""

DATA = 'resource "terraform_data" "%s" { input = "%s" }\n'


def test_an_imported_object_is_unchanged_by_the_block_that_is_printed(ours):
    ours.write(DATA % ("a", "a")).up()
    printed = ours.run("import", "time_static", "time_static.t", "2020-01-02T03:04:05Z", "--yes")
    block = printed.out[printed.out.index('resource "') :]
    ours.write(DATA % ("a", "a") + block).up("--expect-no-changes")
    assert "prevent_destroy" in ours.destroy(ok=False).text


def test_a_move_and_a_rename_make_nothing_again(ours):
    pet = 'resource "random_pet" "it" {}\noutput "pet" { value = random_pet.it.id }\n'
    ours.write(pet + DATA % ("a", "a")).up()
    before = ours.outputs()
    ours.run("stack", "init", "pets")
    ours.run("state", "move", "random_pet.it", "--dest=pets", "--stack=dev", "--yes")
    ours.run("stack", "rename", "zoo", "--stack=pets")
    assert ours.write(pet).changes("--stack=zoo") == {}
    ours.up("--stack=zoo")
    assert ours.outputs() == before
    assert ours.write(DATA % ("a", "a")).changes("--stack=dev") == {}


def test_state_protect_holds_though_no_block_can_say_so(ours):
    main = 'resource "terraform_data" "db" { triggers_replace = %d }'
    ours.write(main % 1).up()
    ours.run("state", "protect", "terraform_data.db")
    ours.up()
    assert "state unprotect" in ours.write(main % 2).up(ok=False).text
    ours.run("state", "unprotect", "terraform_data.db")
    ours.up()
