from tests.batch.conftest import in_an_empty_folder, photos
from tests.outputs.conftest import segtool

__all__ = ["in_an_empty_folder", "photos", "segtool"]
