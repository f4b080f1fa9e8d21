"""The wide benchmark's models. Each exporter is given its checkpoint's folder, if it has one, and
an empty folder, which it fills with:

    model.onnx            FP32, as torch.onnx.export or the model's publisher wrote it
    small.npz, large.npz  the two sets of inputs that are timed
    calibration/*.npz     other sets of inputs
"""
