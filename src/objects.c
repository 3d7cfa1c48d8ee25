/* For the object codec: what differs between versions of R, and what needs R's own structures. */
#include <Rinternals.h>
#include <Rversion.h>

#include <R_ext/Altrep.h>
#include <R_ext/Rdynload.h>

/* Gets a name and a value. Any result but NULL ends a visit of attributes. */
typedef SEXP (*visitor)(SEXP, SEXP, void *);

#if R_VERSION < R_Version(4, 5, 0)
#define R_ClosureEnv CLOENV
#define R_ClosureFormals FORMALS
#define R_ClosureBody BODY

static SEXP R_mkClosure(SEXP formals, SEXP body, SEXP env) {
  SEXP closure = Rf_allocSExp(CLOSXP);
  SET_FORMALS(closure, formals);
  SET_BODY(closure, body);
  SET_CLOENV(closure, env);
  return closure;
}
#endif

#if R_VERSION < R_Version(4, 6, 0)
#define ANY_ATTRIB(x) (ATTRIB(x) != R_NilValue)
#define R_altrep_class_name(x) CAR(ATTRIB(ALTREP_CLASS(x)))
#define R_altrep_class_package(x) CADR(ATTRIB(ALTREP_CLASS(x)))

static SEXP R_mapAttrib(SEXP x, visitor visit, void *data) {
  for (SEXP cell = ATTRIB(x); cell != R_NilValue; cell = CDR(cell)) {
    SEXP stop = visit(TAG(cell), CAR(cell), data);
    if (stop != NULL) return stop;
  }
  return NULL;
}
#endif

int rmpi_r_version(void) { return R_VERSION; }

/* The word that starts x in a stream, without its tag bit; the sign bit marks an ALTREP value. */
unsigned rmpi_item_flags(SEXP x) {
  unsigned flags = TYPEOF(x);
  if (flags == SYMSXP || flags == CHARSXP) return flags;
  if (ANY_ATTRIB(x)) flags |= 1u << 9 | (Rf_isObject(x) ? 1u << 8 : 0);
  if (Rf_isS4(x)) flags |= 1u << 16;
  if (ALTREP(x)) flags |= 1u << 31;
  return flags;
}

SEXP rmpi_each_attribute(SEXP x, visitor visit, void *data) { return R_mapAttrib(x, visit, data); }
SEXP rmpi_altrep_name(SEXP x) { return R_altrep_class_name(x); }
SEXP rmpi_altrep_package(SEXP x) { return R_altrep_class_package(x); }
SEXP rmpi_new_closure(SEXP formals, SEXP body, SEXP env) { return R_mkClosure(formals, body, env); }

void rmpi_closure_parts(SEXP closure, SEXP parts[3]) {
  parts[0] = R_ClosureEnv(closure);
  parts[1] = R_ClosureFormals(closure);
  parts[2] = R_ClosureBody(closure);
}

#define VISIT(value) visit(R_NilValue, value, data)

/* Forces no promise and calls no active binding. */
static void each_bound_value(SEXP env, visitor visit, void *data) {
  SEXP names = PROTECT(R_lsInternal3(env, TRUE, FALSE));
  for (R_xlen_t i = 0; i < XLENGTH(names); i++) {
    SEXP name = Rf_installTrChar(STRING_ELT(names, i));
    if (R_BindingIsActive(name, env)) continue;
#if R_VERSION < R_Version(4, 6, 0)
    VISIT(Rf_findVarInFrame(env, name));
#else
    R_BindingType_t type = R_GetBindingType(name, env);
    if (type == R_BindingTypeDelayed) {
      VISIT(R_DelayedBindingExpression(name, env));
    } else if (name == R_DotsSymbol && R_DotsExist(env)) {
      for (int dot = 1, count = R_DotsLength(env); dot <= count; dot++) {
        R_DotType_t dot_type = R_GetDotType(dot, env);
        if (dot_type == R_DotTypeMissing) continue;
        VISIT(dot_type == R_DotTypeDelayed ? R_DotDelayedExpression(dot, env) : R_DotsElt(dot, env));
      }
    } else if (type == R_BindingTypeValue || type == R_BindingTypeForced) {
      VISIT(R_getVar(name, env, FALSE));
    }
#endif
  }
  UNPROTECT(1);
}

/* Visits the values inside x that may be data, as far as the API of this R shows them. */
void rmpi_each_part(SEXP x, visitor visit, void *data) {
  if (ALTREP(x)) {
    VISIT(R_altrep_data1(x));
    VISIT(R_altrep_data2(x));
  } else switch (TYPEOF(x)) {
    case SYMSXP: case CHARSXP: return;
    case VECSXP: case EXPRSXP:
      for (R_xlen_t i = 0; i < XLENGTH(x); i++) VISIT(VECTOR_ELT(x, i));
      break;
    case LISTSXP: case LANGSXP: case DOTSXP: VISIT(CDR(x)); VISIT(CAR(x)); break;
    case CLOSXP: VISIT(R_ClosureFormals(x)); VISIT(R_ClosureBody(x)); break;
    case EXTPTRSXP: VISIT(R_ExternalPtrProtected(x)); VISIT(R_ExternalPtrTag(x)); break;
    case BCODESXP: VISIT(R_BytecodeExpr(x)); break;
    case ENVSXP: each_bound_value(x, visit, data); break;
#if R_VERSION < R_Version(4, 5, 0)
    case PROMSXP: VISIT(PRVALUE(x)); VISIT(PRCODE(x)); break;
#endif
    default: break;
  }
  R_mapAttrib(x, visit, data);
}

static SEXP serialize_to(SEXP pointer) {
  R_Serialize(R_ExternalPtrProtected(pointer), R_ExternalPtrAddr(pointer));
  return R_NilValue;
}

/* A binary stream has no use for the callbacks that take one character. */
void rmpi_serialize(SEXP x, void *sink, void (*write)(R_outpstream_t, void *, int),
                    SEXP (*hook)(SEXP, SEXP)) {
  struct R_outpstream_st stream;
  R_InitOutPStream(&stream, sink, R_pstream_binary_format, 3, NULL, write, hook, sink);
  /* R warns of every attached package that it writes, and only R code can muffle a warning. */
  SEXP pointer = PROTECT(R_MakeExternalPtr(&stream, R_NilValue, x));
  SEXP routine =
      PROTECT(R_MakeExternalPtrFn((DL_FUNC)serialize_to, Rf_install("native symbol"), R_NilValue));
  SEXP call = PROTECT(Rf_lang3(Rf_install(".Call"), routine, pointer));
  Rf_eval(PROTECT(Rf_lang2(Rf_install("suppressWarnings"), call)), R_BaseEnv);
  UNPROTECT(4);
}

SEXP rmpi_unserialize(void *source, void (*read)(R_inpstream_t, void *, int),
                      SEXP (*hook)(SEXP, SEXP)) {
  struct R_inpstream_st stream;
  R_InitInPStream(&stream, source, R_pstream_binary_format, NULL, read, hook, source);
  return R_Unserialize(&stream);
}
