import pytest

from airglance.core.errors import SettingsError
from airglance.schemes import registry


def test_a_spec_is_read_and_spelt_out_in_full():
    name, scheme = registry.scheme(" glance: views = 3, ", bytes)
    assert (name, scheme.options) == ("glance", "views=3,dimensions=256,analog=True,kin=True")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("glanse", "unknown scheme 'glanse'; the valid ones: glance"),
        ("glance:view=3", "unknown setting 'view'; the valid ones: views, dimensions"),
        ("glance:views=-1", "views=-1: .* greater than or equal to 0"),
        ("glance:views=many", "views=many: .* integer"),
        ("glance:views", "has no value"),
        ("glance:views=1,views=2", "twice"),
    ],
)
def test_a_bad_spec_is_refused_with_what_is_valid(spec, cause):
    with pytest.raises(SettingsError, match=cause):
        registry.scheme(spec, bytes)
