//! The part of Pulumi's protocol that resmon speaks.
