"""The figures in Sundaramoorthi and Wang, Translation Insensitive CNNs (arXiv 1911.11238)."""

FAMILIES = {
    18: ("resnet18", "resnet18-aa", "gaussnet18", "gaussnet18-nosub"),
    50: ("resnet50", "resnet50-aa", "gaussnet50", "gaussnet50-large"),
}
# Table 1: parameters, MB for a forward and backward pass, MB in all.
SIZES = {
    "resnet18": (11_173_962, 11.25, 53.89),
    "gaussnet18-nosub": (7_515_466, 120.5, 149.18),
    "gaussnet18": (7_515_466, 15.72, 44.4),
    "resnet50": (23_520_842, 17.41, 107.14),
    "gaussnet50": (19_751_690, 22.64, 98.0),
    "gaussnet50-large": (66_567_370, 22.64, 276.59),
}
# Tables 2 to 5: Δ1, Δ2 and test error in percent, in the order of the family.
SENSITIVITY = {
    (18, "cifar10"): [
        (14.24, 35.20, 20.64), (10.86, 25.69, 19.82), (8.97, 23.83, 20.59), (7.54, 22.08, 20.88)
    ],
    (18, "cifar10-zp"): [
        (19.99, 47.94, 20.63), (17.53, 39.66, 20.61), (9.44, 24.94, 21.03), (8.96, 25.13, 20.81)
    ],
    (50, "cifar10"): [
        (12.31, 31.38, 19.06), (10.70, 25.49, 19.44), (8.70, 23.50, 19.68), (8.43, 22.93, 19.93)
    ],
    (50, "cifar10-zp"): [
        (15.60, 39.61, 20.70), (16.51, 39.21, 20.70), (11.18, 27.96, 20.98), (10.41, 27.24, 20.86)
    ],
}  # fmt: skip
# Tables 6 and 7: seconds for the test set on a GeForce RTX 2080 Max-Q, in the order of the family.
SECONDS = {18: (2.64, 3.70, 60.16, 414.45), 50: (3.47, 4.11, 25.47, 160.79)}
