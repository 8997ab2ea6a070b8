from cxr_tasks.answers.boxes.dialect import on_grid as on_grid
