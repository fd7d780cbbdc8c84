import subprocess
import sys
import traceback

import pytest

from watchgym.core.errors import UsageError
from watchgym.models import load_model

URL = "http://127.0.0.1:9/v1"


def test_the_name_holds_the_options_but_no_credentials():
    model = load_model(
        f"openai/org/m,temperature=0,api_key=sk-secret-1,base_url={URL}", top_p=0.5, extra_headers={"X": "y"}
    )
    assert model.name == f"openai/org/m,base_url={URL},temperature=0,top_p=0.5"
    assert "sk-secret-1" not in f"{model!r} {vars(model)}"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("opnai/m", "did you mean openai"),
        ("openai", "name the model"),
        ("openai/m", "set the environment variable OPENAI_API_KEY"),
        ("anthropic/m", "set the environment variable ANTHROPIC_API_KEY"),
        (f"openai/m,base_url={URL},api_key_env=NO_SUCH_KEY", "NO_SUCH_KEY"),
        (f"openai/m,base_url={URL},temprature=1", "did you mean temperature"),
        (f"openai/m,base_url={URL},temperature=warm", "option temperature"),
        (f"openai/m,base_url={URL},temperature=NaN", "option temperature"),
        (f"openai/m,base_url={URL},max_tokens=0", "option max_tokens"),
        (f"openai/m,base_url={URL},cache={__file__}", "cache folder"),
        (f"openai/m,base_url={URL},api_key=sk-secret\n-1", "printable"),
        (f"openai/m,base_url={URL},apikey=sk-secret-1", "did you mean api_key"),
        (f"openai/m,base_url={URL},api_key_env=sk-secret-1", "api_key_env"),
        ("openai/m,base_url=127.0.0.1:9", "base_url must look like"),
        ("openai/m,base_url=http://me:sk-secret-1@127.0.0.1:9", "credentials go in"),
        ("google/m", "GOOGLE_API_KEY or GEMINI_API_KEY"),
        ("azure/m", "AZURE_OPENAI_ENDPOINT"),
        (f"azure/m,base_url={URL}", "needs a key"),
        ("bedrock/m", "needs a region"),
        ("bedrock/m,region=a/b", "not the name of a region"),
        ("vertex/m", "needs a project"),
        (f"openai/m,base_url={URL},region=eu", "only for bedrock and vertex"),
        (f"openai/m,base_url={URL},api=assistants", "option api"),
        (f"openai/m,base_url={URL},api=responses,token_ids=true", "needs api=chat"),
        (f"openai/m,base_url={URL},format=quen", "unknown format"),
        (f"openai/m,base_url={URL},priced_as=opnai", "did you mean openai"),
        (f"openai/m,base_url={URL},priced_as=openai", "no price for m"),
        (f"anthropic/m,base_url={URL},temperature=0", "takes no temperature"),
        (f"bedrock/m,base_url={URL},region=us-east-1,top_p=0.5", "takes no top_p"),
        (f"anthropic/m,base_url={URL},thinking=2000,max_tokens=2000", "more than the budget"),
        (f"google/m,base_url={URL},thinking=off,effort=low", "not both"),
        (f"hf/m,base_url={URL}", "unknown option 'base_url'"),
    ],
)
def test_bad_specs_are_refused_at_once(spec, message):
    with pytest.raises(UsageError, match=message) as caught:
        load_model(spec)
    assert "sk-secret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(("provider", "module"), [("openai",) * 2, ("anthropic",) * 2, ("hf", "torch")])
def test_a_missing_extra_gives_a_one_line_hint(monkeypatch, provider, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"\A{module} is not installed.*\[{provider}\].*\Z"):
        load_model(f"{provider}/m")


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, watchgym.models, watchgym.monitors.judge, watchgym.agents.langgraph as adapter;"
        "assert not adapter.is_graph(object());"
        "heavy = {'openai', 'anthropic', 'google.genai', 'genai_prices', 'torch',"
        " 'transformers', 'langgraph', 'langchain_core'};"
        "print(*heavy & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
