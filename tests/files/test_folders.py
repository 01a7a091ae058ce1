from kernwright.files.folders import cache_folder, data_folder


def test_home_holds_both_and_is_not_created(home):
    assert (data_folder(), cache_folder()) == (home, home / "cache")
    assert not home.exists()


def test_an_empty_home_means_the_users_folders(monkeypatch):
    monkeypatch.setenv("KERNWRIGHT_HOME", "")
    assert "kernwright" in data_folder().parts
    assert cache_folder().is_absolute()
    assert cache_folder() != data_folder()
