"""`python -m scripts.manual`. Needs Chromium, GDAL's programs and the extra `deep`."""

import tempfile
from pathlib import Path

import click

from scripts.manual import pictures
from scripts.manual.examples import write_examples
from scripts.manual.guides import DOCS, ROOT, copy_inputs, printed_by, with_fresh_output
from scripts.manual.report_screenshot import draw_report
from scripts.manual.teaching import write_samples

GUIDES = {
    "overview": (ROOT / "README.md", pictures.draw_overview),
    "counting": (DOCS / "counting.md", pictures.draw_counting),
    "photographs": (DOCS / "photographs.md", pictures.draw_photographs),
    "remote-sensing": (DOCS / "remote-sensing.md", pictures.draw_land),
    "video": (DOCS / "video.md", pictures.draw_tracks),
    "teaching": (DOCS / "teaching.md", pictures.draw_teaching),
}
OTHER_PICTURES = {"comparison": pictures.draw_comparison, "report": draw_report}


@click.command()
@click.argument("parts", type=click.Choice([*GUIDES, *OTHER_PICTURES]), nargs=-1)
def main(parts):
    """Run the guides' commands, and renew their output and the pictures. All, or those named."""
    write_examples()
    write_samples()
    printed_by("segtool compile", ROOT)  # or the first example would say that it compiles
    for part in parts or (*GUIDES, *OTHER_PICTURES):
        if part in OTHER_PICTURES:
            OTHER_PICTURES[part]()
            continue
        page, draw = GUIDES[part]
        with tempfile.TemporaryDirectory() as folder:
            copy_inputs(folder)
            text = with_fresh_output(page.read_text(encoding="utf-8"), folder)
            page.write_text(text, encoding="utf-8")
            draw(Path(folder))


if __name__ == "__main__":
    main()
