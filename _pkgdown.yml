destination: site
template:
  bootstrap: 5

reference:
  - title: Learners
    contents: [fit_linear, fit_lasso, fit_group_lasso, fit_stepwise, fit_subset, fit_knn, fit_tree, fit_forest]
  - title: Outcomes and data
    contents: [outcomes, chunks]
  - title: Judging a procedure
    contents:
      - split_data
      - cv_folds
      - cv_time
      - assess
      - compare_fits
      - poly_formulas
      - bias_variance
      - selection_frequency
  - title: Inference after selection
    contents: [refit.honestfit_fit, error_rates]
  - title: Looking inside a fit
    contents:
      - tuning
      - var_importance
      - contributions
      - partial_dependence
      - tree_rules
      - collinearity
      - plot_predictors
      - assumption_plots
      - slim
  - title: Methods
    contents:
      - matches("[.]honestfit_")
  - title: Other packages
    contents: [neighbours, parsnip_engine]

articles:
  - title: Choosing a model
    navbar: ~
    contents: [honestfit, bias-variance, choosing, forests, large-data, coming-from]
  - title: Reporting it
    navbar: Reporting it
    contents: [refitting, multiple-testing, survival, neighbours]
