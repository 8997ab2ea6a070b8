from cxr_tasks.text.observations import describes_chest as describes_chest, is_clinical as is_clinical  # noqa: E501, I001  # fmt: skip
