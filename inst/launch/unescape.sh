# shellcheck shell=sh
# Sourced: restores the arguments that escape_words() in R/launch-words.R prepared for a launcher.
for word do
  case $word in
    %*)
      word=$(printf '%b.' "$(printf %s "${word#%}" | tr % '\134')")
      word=${word%.}
      ;;
  esac
  shift
  set -- "$@" "$word"
done
