import copy
import json
import pickle

from hypothesis import given, strategies as st

from swarmscribe import Change, ChangeAction, Report


@given(st.sampled_from([action.value for action in ChangeAction]) | st.text())
def test_any_action_behaves_as_its_text_even_one_of_a_later_release(text):
    change = Change(action=text, name="entry")
    action = change.action
    assert isinstance(action, ChangeAction)
    assert (action, f"{action}", repr(action), json.dumps(action)) == (
        text,
        text,
        repr(text),
        json.dumps(text),
    )
    assert Report((change,)).counts == {text: 1}
    assert pickle.loads(pickle.dumps(change)) == copy.deepcopy(change) == change
