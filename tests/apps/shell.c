#include "shell.h"

#include <stdlib.h>
#include <sys/wait.h>

const char *output, *messages;

const char *shell_line(const char *arguments)
{
    return TEXT("cd '%s' && \"$PHORL_PROGRAM\" %s", scratch_path(""), arguments);
}

void expect(int status, const char *arguments)
{
    int result = system(shell_line(TEXT("</dev/null >out 2>err %s", arguments)));
    output = file_text(scratch_path("out"), NULL);
    messages = file_text(scratch_path("err"), NULL);
    ck_assert_msg(WIFEXITED(result) && WEXITSTATUS(result) == status, "%s ended with %d: %.900s",
                  arguments, result, messages);
}

void expect_failure(int status, const char *arguments, const char *words)
{
    expect(status, arguments);
    ASSERT_HOLDS(messages, words);
    ck_assert_str_eq(output, "");
}

const json_t *json_of(const char *arguments)
{
    expect(0, TEXT("%s --json", arguments));
    return json_from(output);
}
