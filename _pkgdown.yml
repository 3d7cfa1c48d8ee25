# The website, which tools/site.sh builds. It adds the reference's groups, from R/package-index.R,
# and makes articles of the pages in Markdown.
template:
  bootstrap: 5
  includes:
    in_header: "<style>#toc .nav { display: block; } main col { width: auto !important; }</style>"
home:
  sidebar: false
news:
  cran_dates: false
llm-docs: false

navbar:
  structure:
    left: [start, articles, reference, news]
    right: [search]
  components:
    start:
      text: Getting started
      href: articles/getting-started.html

articles:
  - title: First steps
    navbar: ~
    contents: [getting-started]
  - title: Work for the workers
    navbar: Work for the workers
    contents: [simulation-study, maps, workers]
  - title: Large data, and your own algorithms
    navbar: Large data, and your own algorithms
    contents: [distributed-data, regression, square-matrices, matrices, every-rank]
  - title: Clusters
    navbar: Clusters
    contents: [clusters, launching, mpi-libraries, performance]
  - title: When things go wrong
    navbar: When things go wrong
    contents: [surviving-failures, troubleshooting]
  - title: Coming from another package
    navbar: Coming from another package
    contents: [from-rmpi, from-parallel, from-pbdmpi]
  - title: For contributors
    contents: [contributing, architecture, tests, releasing]
