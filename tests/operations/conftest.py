import pytest


@pytest.fixture(params=["embedded", "fleet"])
def new_backend(request):
    """Makes an empty database and an empty store, and returns their settings as an operator would write them."""

    def shared():
        database = request.getfixturevalue("postgresql").new_database().set(drivername="postgresql")
        prefix = request.getfixturevalue("seaweed").new_prefix()
        return {"database_url": database.render_as_string(), "storage_url": prefix}

    return shared if request.param == "fleet" else dict
