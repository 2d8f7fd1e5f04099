import torch

from visual_explica.core import models


def test_a_gpu_that_cannot_be_used_gets_a_message(tmp_path, monkeypatch):
    warned = []
    monkeypatch.setattr(models, "_warn_of_unusable_gpu", lambda *versions: warned.append(versions))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(models, "_GPU_DRIVERS", [tmp_path / "nvidiactl"])
    assert (models.choose_device("auto"), warned) == ("cpu", [])
    (tmp_path / "nvidiactl").touch()
    assert (models.choose_device("auto"), warned) == ("cpu", [(torch.__version__, torch.version.cuda)])
