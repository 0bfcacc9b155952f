"""The sweep file, the plan, the store and the results: what to do and what is done."""
