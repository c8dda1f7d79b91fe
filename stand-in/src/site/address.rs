//! The site's URLs.

use uuid::Uuid;

const PROJECT_PREFIX: &str = "g-p-";

/// A project or a custom GPT. The site accepts any well-formed one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Space {
    /// `g-p-<32 hex>` for a project, `g-<id>` for a custom GPT.
    pub id: String,
    /// The readable rest of its path segment; may be empty.
    pub slug: String,
}

impl Space {
    /// A project with a new id.
    pub fn project(slug: &str) -> Self {
        Self {
            id: format!("{PROJECT_PREFIX}{}", Uuid::new_v4().simple()),
            slug: slug.into(),
        }
    }

    /// A custom GPT with a new id.
    pub fn gpt(slug: &str) -> Self {
        Self {
            id: format!("g-{}", Uuid::new_v4().simple()),
            slug: slug.into(),
        }
    }

    pub fn is_project(&self) -> bool {
        self.id.starts_with(PROJECT_PREFIX)
    }

    fn parse(segment: &str) -> Option<Self> {
        let mut prefixes = [PROJECT_PREFIX, "g-"].into_iter();
        let (prefix, rest) =
            prefixes.find_map(|prefix| Some((prefix, segment.strip_prefix(prefix)?)))?;
        let (id, slug) = rest.split_once('-').unwrap_or((rest, ""));
        Some(Self {
            id: format!("{prefix}{id}"),
            slug: slug.into(),
        })
    }

    pub(crate) fn base_path(&self) -> String {
        match self.slug.as_str() {
            "" => format!("/g/{}", self.id),
            slug => format!("/g/{}-{slug}", self.id),
        }
    }

    pub(crate) fn home_path(&self) -> String {
        let suffix = if self.is_project() { "/project" } else { "" };
        self.base_path() + suffix
    }
}

/// What a URL points at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    NewChat {
        space: Option<Space>,
        temporary: bool,
    },
    Saved {
        id: String,
    },
    Shared {
        id: String,
    },
    Unknown,
}

impl Address {
    pub fn parse(path_and_query: &str) -> Self {
        let (path, query) = path_and_query
            .split_once('?')
            .unwrap_or((path_and_query, ""));
        let temporary = query.split('&').any(|pair| pair == "temporary-chat=true");
        let segments: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        match segments[..] {
            [] => Self::NewChat {
                space: None,
                temporary,
            },
            ["g", segment] | ["g", segment, "project"] => match Space::parse(segment) {
                None => Self::Unknown,
                space => Self::NewChat { space, temporary },
            },
            ["c", id] | ["g", _, "c", id] => Self::Saved { id: id.into() },
            ["share", id] => Self::Shared { id: id.into() },
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_is_found_again_from_its_home() {
        for space in [
            Space::project("my-repo"),
            Space::project(""),
            Space::gpt("code-reviewer"),
        ] {
            let expected = Address::NewChat {
                space: Some(space.clone()),
                temporary: false,
            };
            assert_eq!(Address::parse(&space.home_path()), expected);
        }
    }

    #[test]
    fn a_conversation_is_the_same_inside_and_outside_its_project() {
        assert_eq!(
            Address::parse("/g/g-p-00-x/c/abc"),
            Address::parse("/c/abc?model=x")
        );
    }
}
