# Programs that benchmark.py runs.
executable('peak', 'peak.c', dependencies: internals_dependency)
executable('time-api', 'time_api.c', dependencies: phorl_dependency)

# The program that check_projection.py runs.
executable('project-cases', 'project_cases.c', dependencies: internals_dependency)
