/* Reading a variable without forcing its promise or running its active binding. */
#include <Rinternals.h>
#include <Rversion.h>

/* As `Form` in rust/bindings/src/inspect/variables.rs. */
enum { FORM_VALUE, FORM_PROMISE, FORM_ACTIVE, FORM_MISSING };

/* Gets the tag of an element of `...`, the value or the active binding's function, and the code and
   the environment of a promise. What is not there is NULL in R's sense. */
typedef void (*visitor)(void *data, int form, SEXP tag, SEXP value, SEXP code, SEXP env);

#define NIL R_NilValue

#if R_VERSION < R_Version(4, 6, 0)
static void visit_item(SEXP item, SEXP tag, visitor visit, void *data) {
  if (TYPEOF(item) != PROMSXP) {
    visit(data, item == R_MissingArg ? FORM_MISSING : FORM_VALUE, tag, item, NIL, NIL);
    return;
  }
  /* An argument that is passed on in `...` is a promise of a promise. */
  while (PRVALUE(item) == R_UnboundValue && TYPEOF(PRCODE(item)) == PROMSXP) item = PRCODE(item);
  SEXP code = R_PromiseExpr(item);
  while (TYPEOF(code) == PROMSXP) code = R_PromiseExpr(code);
  if (PRVALUE(item) == R_UnboundValue) visit(data, FORM_PROMISE, tag, NIL, code, PRENV(item));
  else visit(data, FORM_VALUE, tag, PRVALUE(item), code, NIL);
}

static void visit_passive(SEXP env, SEXP name, visitor visit, void *data) {
  SEXP item = Rf_findVarInFrame(env, name);
  if (TYPEOF(item) != DOTSXP) visit_item(item, NIL, visit, data);
  else for (; item != NIL; item = CDR(item)) visit_item(CAR(item), TAG(item), visit, data);
}

SEXP rmpi_parent(SEXP env) { return ENCLOS(env); }
#else
static void visit_dots(SEXP env, visitor visit, void *data) {
  SEXP names = PROTECT(R_DotsNames(env));
  for (int dot = 1, count = R_DotsLength(env); dot <= count; dot++) {
    int is_named = names != NIL && XLENGTH(STRING_ELT(names, dot - 1)) > 0;
    SEXP tag = is_named ? Rf_installTrChar(STRING_ELT(names, dot - 1)) : NIL;
    switch (R_GetDotType(dot, env)) {
      case R_DotTypeMissing: visit(data, FORM_MISSING, tag, R_MissingArg, NIL, NIL); break;
      case R_DotTypeValue: visit(data, FORM_VALUE, tag, R_DotsElt(dot, env), NIL, NIL); break;
      case R_DotTypeForced:
        visit(data, FORM_VALUE, tag, R_DotsElt(dot, env), R_DotForcedExpression(dot, env), NIL);
        break;
      case R_DotTypeDelayed:
        visit(data, FORM_PROMISE, tag, NIL, R_DotDelayedExpression(dot, env),
              R_DotDelayedEnvironment(dot, env));
    }
  }
  UNPROTECT(1);
}

static void visit_passive(SEXP env, SEXP name, visitor visit, void *data) {
  R_BindingType_t type = R_GetBindingType(name, env);
  if (type == R_BindingTypeMissing) {
    visit(data, FORM_MISSING, NIL, R_MissingArg, NIL, NIL);
  } else if (type == R_BindingTypeDelayed) {
    visit(data, FORM_PROMISE, NIL, NIL, R_DelayedBindingExpression(name, env),
          R_DelayedBindingEnvironment(name, env));
  } else if (name == R_DotsSymbol && R_DotsExist(env)) {
    visit_dots(env, visit, data);
  } else {
    SEXP code = type == R_BindingTypeForced ? R_ForcedBindingExpression(name, env) : NIL;
    visit(data, FORM_VALUE, NIL, R_getVar(name, env, FALSE), code, NIL);
  }
}

SEXP rmpi_parent(SEXP env) { return R_ParentEnv(env); }
#endif

/* Visits the variable, or each element of `...`, or nothing if `env` has no such name. */
void rmpi_visit_variable(SEXP env, SEXP name, visitor visit, void *data) {
  if (!R_existsVarInFrame(env, name)) return;
  if (!R_BindingIsActive(name, env)) visit_passive(env, name, visit, data);
  else visit(data, FORM_ACTIVE, NIL, R_ActiveBindingFunction(name, env), NIL, NIL);
}
