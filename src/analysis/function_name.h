/* A shorter spelling of a function's name. */
#ifndef US_ANALYSIS_FUNCTION_NAME_H
#define US_ANALYSIS_FUNCTION_NAME_H

/* Empties the template arguments: "std::vector<int>::at" becomes "std::vector<>::at". `result`
 * needs room for `name`, and is returned. */
char *us_short_name(char *result, const char *name);

#endif
