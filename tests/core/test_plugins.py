import pytest

from watchgym import UsageError
from watchgym.core.errors import import_extra
from watchgym.core.plugins import Spec, find_plugin


def test_options_are_json_or_text_and_may_hold_commas():
    spec = Spec.parse(
        'openai/a:b,temperature=0.5,base_url=http://127.0.0.1:1/v1,tags=["a","b"],rubric=One, two'
    )
    assert spec.name == "openai/a:b"
    assert spec.options == {
        "temperature": 0.5,
        "base_url": "http://127.0.0.1:1/v1",
        "tags": ["a", "b"],
        "rubric": "One, two",
    }


def test_a_label_has_no_credentials_and_ignores_order():
    spec = Spec.parse("m,top_p=1,api_key=SECRET,max_tokens=5,base_url=http://me:SECRET@127.0.0.1/")
    assert spec.label == "m,base_url=http://127.0.0.1/,max_tokens=5,top_p=1"
    assert "SECRET" not in repr(spec)


def test_a_group_keeps_its_options_and_hides_its_credentials():
    group = "max(a,x=1,api_key=SECRET; mean(b,x=2; c,token=SECRET))"
    spec = Spec.parse(f"switching,auditor={group},after=3")
    assert spec.options == {"auditor": group, "after": 3}
    assert spec.label == "switching,after=3,auditor=max(a,x=1; mean(b,x=2; c))"
    assert Spec.parse(f"{group},threshold=0.5") == Spec(group, {"threshold": 0.5})
    assert Spec.parse("m,rubric=sad(,t=0").options == {"rubric": "sad(", "t": 0}


def test_a_plugin_is_found_by_file_module_and_entry_point(write, monkeypatch, tmp_path):
    path = write("def score(transcript): return 0.25", "my_plugin_module.py")
    write("Name: mine\nVersion: 1", "mine-1.dist-info/METADATA")
    write("[watchgym.monitors]\nquarter = my_plugin_module:score", "mine-1.dist-info/entry_points.txt")
    monkeypatch.syspath_prepend(tmp_path)
    for name in (f"{path}:score", "my_plugin_module:score", "quarter"):
        assert find_plugin("monitor", name)(None) == 0.25


def test_mistakes_name_the_cause_and_the_near_match(write):
    path = write("def score(transcript): return 0", "mine.py")
    broken = write("raise KeyError('oops')", "broken.py")
    for name, message in [
        (f"{path}:scor", "did you mean score"),
        (f"{path.with_name('mime.py')}:score", "did you mean .*mine.py"),
        (f"{broken}:score", "KeyError: 'oops'"),
        (str(path), "name the monitor in the file"),
        ("rule", "did you mean rules"),
        ("no_such_module:x", "No module named"),
    ]:
        with pytest.raises(UsageError, match=message):
            find_plugin("monitor", name, ["rules"])


def test_a_missing_extra_gives_one_line():
    with pytest.raises(UsageError, match=r"^no_such_sdk is not installed; .*\[openai\].*$"):
        import_extra("no_such_sdk", "openai")
