"""The openly licensed color photos that scikit-image and scikit-learn ship."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

_FLICKR = "https://www.flickr.com/photos"


@dataclass(frozen=True)
class SamplePhoto:
    package: str
    file: str
    license: str
    author: str
    webpage_url: str = ""

    @property
    def path(self) -> Path:
        """Found without importing the package, which takes a second."""
        spec = find_spec(self.package)
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(self.package)
        return Path(spec.origin).parent / self.file


SAMPLE_PHOTOS = (
    SamplePhoto("skimage", "data/astronaut.png", "public domain", "NASA", "https://flic.kr/p/r9qvLn"),
    SamplePhoto("skimage", "data/rocket.jpg", "public domain", "SpaceX", f"{_FLICKR}/spacexphotos/16511594820/"),
    SamplePhoto("skimage", "data/chelsea.png", "CC0", "Stefan van der Walt"),
    SamplePhoto("skimage", "data/coffee.png", "CC0", "Rachel Michetti"),
    SamplePhoto("skimage", "data/hubble_deep_field.jpg", "public domain", "NASA"),
    SamplePhoto(
        "sklearn", "datasets/images/china.jpg", "CC BY 2.0", "danielbuechele", f"{_FLICKR}/danielbuechele/6061409035/"
    ),
    SamplePhoto("sklearn", "datasets/images/flower.jpg", "CC BY 2.0", "vultilion", f"{_FLICKR}/vultilion/6056698931/"),
)
