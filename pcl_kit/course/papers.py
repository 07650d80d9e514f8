"""The papers' own figures, kept apart from everything that the kit measures."""

# PointCluster, Tables II and III: ACC / NMI / ARI on ModelNet40, then on ShapeNet.
METHODS = {
    "k-means++": ("0.132 / 0.019 / 0.003", "0.504 / 0.470 / 0.310"),
    "Spectral": ("0.139 / 0.032 / 0.006", "0.298 / 0.317 / 0.100"),
    "Agglomerative": ("0.101 / 0.027 / 0.003", "0.578 / 0.514 / 0.370"),
    "STRL": ("0.886 / 0.841 / 0.803", "0.713 / 0.676 / 0.548"),
    "Point-MAE": ("0.771 / 0.787 / 0.684", "0.722 / 0.635 / 0.529"),
    "Point-M2AE": ("0.818 / 0.806 / 0.736", "0.779 / 0.705 / 0.604"),
    "I2P-MAE": ("0.853 / 0.834 / 0.837", "0.795 / 0.733 / 0.678"),
    "CrossPoint": ("0.762 / 0.803 / 0.705", "0.738 / 0.686 / 0.599"),
    "PointCluster* (stage 2)": ("0.911 / 0.849 / 0.819", "0.914 / 0.832 / 0.823"),
    "PointCluster (stage 3)": ("0.970 / 0.950 / 0.939", "0.932 / 0.868 / 0.859"),
    "Supervised": ("0.985 / 0.978 / 0.984", "0.951 / 0.887 / 0.905"),
}
METHODS |= {
    f"I2P-MAE ({guide})": METHODS["I2P-MAE"] for guide in ("outside weights", "untrained guide")
}
METHOD_COLUMNS = ("Paper, ModelNet40", "Paper, ShapeNet")

# Tables IV and V, on ShapeNet: ACC / NMI / ARI.
STAGE_2 = {
    "Non-overlap": "0.891 / 0.806 / 0.798",
    "Joint-SH": "0.726 / 0.642 / 0.559",
    "Joint-MH": "0.801 / 0.702 / 0.638",
    "CE": "0.698 / 0.645 / 0.554",
    "TCE": "0.732 / 0.685 / 0.597",
    "PointCluster*": "0.914 / 0.832 / 0.823",
    "weak, weak": "0.901 / 0.815 / 0.808",
    "strong, weak": "0.859 / 0.828 / 0.779",
    "strong, strong": "0.901 / 0.804 / 0.794",
    "weak, strong": "0.914 / 0.832 / 0.823",
}

# Tables VI and VII and Fig. 7, on ShapeNet: Num / ACC_SEL / ACC / NMI / ARI.
AGREEMENT = {
    0.6: "9480 / 0.950 / 0.920 / 0.845 / 0.842",
    0.7: "7950 / 0.956 / 0.924 / 0.849 / 0.843",
    0.8: "6320 / 0.971 / 0.929 / 0.855 / 0.848",
    0.9: "5280 / 0.979 / 0.932 / 0.868 / 0.859",
    0.95: "2680 / 0.988 / 0.922 / 0.850 / 0.839",
}
NEIGHBOURS = {
    10: "8640 / 0.966 / 0.923 / 0.836 / 0.821",
    50: "6040 / 0.976 / 0.929 / 0.848 / 0.844",
    100: AGREEMENT[0.9],
    200: "2310 / 0.990 / 0.923 / 0.845 / 0.839",
}
LABELS = {"all": "14890 / 0.913 / 0.908", "reliable": "5280 / 0.979 / 0.931"}

# PointClustering's talk: from scratch / pre-trained, for PointNet++, SR-UNet and PointViT.
DOWNSTREAM = {
    name: dict(zip(("pointnet2", "sr_unet", "point_vit"), figures, strict=True))
    for name, figures in {
        "ModelNet40": ("90.7 / 94.1", "90.1 / 93.6", "91.5 / 94.5"),
        "ScanObjectNN": ("77.9 / 84.5", "76.2 / 83.7", "77.2 / 87.3"),
        "ShapeNetPart": ("84.9 / 85.9", "84.7 / 86.0", "85.1 / 86.7"),
        "PartNet": ("42.5 / 47.0", "38.9 / 42.1", "45.8 / 50.1"),
        "S3DIS": ("55.3 / 61.2", "68.2 / 73.2", "58.9 / 65.6"),
        "ScanNet": ("57.9 / 62.6", "70.3 / 75.5", "60.1 / 65.8"),
    }.items()
}

# Its ablation: fine-tuned accuracy on ModelNet40 / ScanObjectNN. Our copy of the slide does not
# show which single level has which figures.
INVARIANCE = {
    "no pre-training": "90.7 / 77.9",
    "whole frames": "91.0 / 78.1",
    "no cross-view terms": "91.5 / 80.1",
    "point level only": "93.0 / 82.6 or 93.4 / 83.1",
    "instance level only": "93.0 / 82.6 or 93.4 / 83.1",
    "both levels": "94.1 / 84.5",
}

# Its comparison on S3DIS, in mIoU. Each method is on the backbone that the talk names.
RIVALS = {
    "PointContrast": "70.9 (SR-UNet, from 68.2)",
    "DepthContrast": "71.5 (SR-UNet, from 68.2)",
    "OcCo": "58.0 (DGCNN)",
    "Point-MAE": "60.0 (PointViT, from 58.9)",
}


def on_s3dis(method: str, backbone: str) -> str:
    """The talk's figure for a rival, for "Scratch" or for "PointClustering"."""
    scratch, _, theirs = DOWNSTREAM["S3DIS"].get(backbone, "").partition(" / ")
    return {"Scratch": scratch, "PointClustering": theirs, **RIVALS}[method]
