/* The subcommands. Each takes its own name as argv[0] and returns an exit status. */
#ifndef TENON_TOOLS_TENON_COMMANDS_H
#define TENON_TOOLS_TENON_COMMANDS_H

int run_command(int argc, char **argv);
int bench_command(int argc, char **argv);
int plan_command(int argc, char **argv);
int inspect_command(int argc, char **argv);
int devices_command(int argc, char **argv);

#endif
