"""Tune a model's declared search space with Optuna. The task supplies fitting and scoring."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.job import Job, Trial
from learnbench.benchmark.model import Between, Context, Model, SearchSpace

# Trials before the tree-structured Parzen estimator replaces random sampling, including the first.
_STARTUP_TRIAL_COUNT = 4


@dataclass(frozen=True)
class HyperparameterSearch:
    space: SearchSpace
    trial_count: int

    @classmethod
    def from_job(cls, job: Job, model_class: type[Model]) -> Self | None:
        """Return the search of `job`, or None if `job.trials` is 0.

        The space excludes `job.settings`, and is empty for an unranked model such as a variant.
        """
        if not job.trials:
            return None
        space = model_class.get_search_space() if model_class.ranked else {}
        for name in space:
            check_name("setting in `space`", name, job.config)
        return cls({name: space[name] for name in space if name not in job.settings}, job.trials)

    def find_best_fit[Fit](
        self,
        config: Any,
        context: Context,
        fit_model: Callable[[Any, Context], Fit],
        compute_validation_score: Callable[[Fit], float],
    ) -> tuple[Fit, list[Trial]]:
        """Return the fit with the highest validation score, and all trials.

        The first trial uses `config` unchanged.
        """
        import optuna

        def run_trial(trial_number: int, settings: dict[str, Any]) -> tuple[Fit, Trial]:
            def report_progress(text: str) -> None:
                context.report(f"trial {trial_number} {text}")

            fit = fit_model(replace(config, **settings), replace(context, report=report_progress))
            return fit, Trial(settings=settings, merit=compute_validation_score(fit))

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_STARTUP_TRIAL_COUNT, seed=context.seed
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        best_fit, default_trial = run_trial(1, {})
        trials = [default_trial]
        distributions = {name: _create_distribution(domain) for name, domain in self.space.items()}
        with suppress(ValueError):  # raised if a default value is outside the search space
            defaults = {name: getattr(config, name) for name in distributions}
            study.add_trial(
                optuna.create_trial(
                    params=defaults, distributions=distributions, value=default_trial.merit
                )
            )
        if not self.space:
            return best_fit, trials
        for trial_number in range(2, self.trial_count + 1):
            optuna_trial = study.ask(distributions)
            settings = optuna_trial.params
            try:
                fit, trial = run_trial(trial_number, settings)
            except LearnbenchError:  # e.g. training diverged at the sampled learning rate
                study.tell(optuna_trial, state=optuna.trial.TrialState.FAIL)
                trials.append(Trial(settings=settings, merit=None))
                continue
            study.tell(optuna_trial, trial.merit)
            if trial.validation_score > max(earlier.validation_score for earlier in trials):
                best_fit = fit
            trials.append(trial)
        return best_fit, trials


def _create_distribution(domain: Between | tuple[Any, ...]) -> Any:
    from optuna import distributions

    if not isinstance(domain, Between):
        return distributions.CategoricalDistribution(domain)
    if isinstance(domain.low, int) and isinstance(domain.high, int):
        return distributions.IntDistribution(domain.low, domain.high, log=domain.log)
    return distributions.FloatDistribution(domain.low, domain.high, log=domain.log)
