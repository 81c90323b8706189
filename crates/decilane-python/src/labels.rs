//! The index that a result has from pandas.

use std::sync::Arc;

use pyo3::prelude::*;

/// A `decilane._pandas.Labels`, if the rows came from pandas.
#[derive(Clone, Default)]
pub(crate) struct Labels(Option<Arc<Py<PyAny>>>);

impl Labels {
    pub(crate) fn of(object: Option<Py<PyAny>>) -> Self {
        Self(object.map(Arc::new))
    }

    pub(crate) fn to_object(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        self.0.as_ref().map(|labels| labels.clone_ref(py))
    }

    /// Those of a result whose operands have these and the `other` ones.
    pub(crate) fn beside(self, other: &Self, py: Python<'_>) -> PyResult<Self> {
        match (&self.0, &other.0) {
            (Some(own), Some(other)) => {
                own.call_method1(py, "check_beside", (&**other,)).map(|_| self)
            }
            (Some(_), None) => Ok(self),
            (None, _) => Ok(other.clone()),
        }
    }
}
