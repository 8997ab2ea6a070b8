from cxr_tasks.files.tables import parse_json_table as parse_json_table
