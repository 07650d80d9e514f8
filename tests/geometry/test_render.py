import pytest
import torch
from PIL import Image

from pcl_kit.data.images import ImageFiles
from pcl_kit.errors import InputError
from pcl_kit.geometry.render import image_places, render


def plate(left, y, bottom):
    x, z = torch.cartesian_prod(*[torch.linspace(0, 1, 20)] * 2).T
    return torch.stack([left + x, torch.full_like(x, y), bottom + z], dim=1)


def test_near_surfaces_are_darker_and_hide_far_ones():
    near_low_left, far_high_right = plate(0, 0, 0), plate(0.5, 1, 0.5)
    zero = torch.zeros(1)
    image = render(torch.cat([near_low_left, far_high_right])[None], zero, zero, 60)[0]
    assert image[45, 15] == pytest.approx(0.1, abs=0.02)
    assert image[15, 45] == pytest.approx(0.8, abs=0.02)
    assert image[30, 30] == pytest.approx(0.1, abs=0.02)
    assert image[10, 10] == image[50, 50] == 1


def test_image_files_are_read_onto_white(tmp_path):
    Image.new("RGBA", (9, 7), (0, 0, 0, 0)).save(clear := tmp_path / "clear.png")
    Image.new("RGB", (5, 5), "red").save(red := tmp_path / "red.png")
    images = ImageFiles([[clear], [red]], 4).pick(torch.tensor([1, 0]), torch.Generator())
    assert (images / 255).mean((2, 3)).tolist() == [[1, 0, 0], [1, 1, 1]]
    red.write_text("no image")
    with pytest.raises(InputError, match="red.png"):
        ImageFiles([[red]], 4).pick(torch.tensor([0]), torch.Generator())


def test_points_are_located_where_they_are_drawn():
    cloud, angle = torch.cat([plate(0, 0, 0), plate(2, 1, 1)])[None], torch.tensor([20.0])
    column, row = (60 * image_places(cloud, angle, angle)[0]).long().T
    drawn = render(cloud, angle, angle, 60)[0] < 1
    assert drawn[row, column].float().mean() > 0.95 and drawn.float().mean() < 0.3
