import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pcl_kit

LAYERS = str.split(
    "cli course sorting viz estimator fused clustering pretraining finetuning training models "
    "datasets data files geometry ops device cache fingerprints output metrics progress errors"
)
NOT_ON_A_SERVER = "matplotlib seaborn k3d IPython papermill trimesh plyfile laspy pypcd4 h5py pooch"


def test_imports_point_down():
    package = Path(pcl_kit.__file__).parent
    for file in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = LAYERS.index(file.relative_to(package).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pcl_kit"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert name not in LAYERS[:own], f"{file.name} imports {name}"


def test_no_two_modules_share_a_name():
    names = Counter(file.stem for file in Path(pcl_kit.__file__).parent.rglob("[!_]*.py"))
    assert [name for name in names if names[name] > 1] == ["rooms"]  # the docs show both


def test_training_and_benchmarks_need_no_notebook_or_format_library():
    program = f"""
import sys
sys.modules.update(dict.fromkeys({NOT_ON_A_SERVER.split()} + ["typer", "platformdirs"]))
import benchmarks.backbones, benchmarks.dgcnn, benchmarks.scaling
import pcl_kit.clustering.baselines, pcl_kit.finetuning.parts, pcl_kit.finetuning.rooms
import pcl_kit.pretraining.pointclustering
pcl_kit.PointCluster(2, profile="quick").fit(benchmarks.scaling.builtin_shapes(1).clouds)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[1])
