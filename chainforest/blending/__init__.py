"""`blend`: several unlike methods, combined with weights chosen out of fold."""

from chainforest.blending.blend import BlendClassifier, MultiLabelBlendClassifier

__all__ = ["BlendClassifier", "MultiLabelBlendClassifier"]
